"""How events, poses and point clouds become sparse tensors.

Each encoding is stored in the model's file. Training and the pipeline run the same code.
"""

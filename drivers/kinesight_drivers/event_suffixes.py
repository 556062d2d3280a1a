"""The reader for each event file suffix. This module can be imported without loading NumPy."""

READERS = {
    ".raw": ("raw", "RawFile"),
    ".dat": ("dat", "DatFile"),
    ".aedat": ("aedat2", "Aedat2File"),
    ".aedat2": ("aedat2", "Aedat2File"),
    ".aedat4": ("aedat4", "Aedat4File"),
    ".h5": ("hdf5", "Hdf5File"),
    ".hdf5": ("hdf5", "Hdf5File"),
    ".mcap": ("recording", "RecordedEvents"),
    ".npy": ("npy", "NpyFile"),
    ".npz": ("npz", "NpzFile"),
    ".bag": ("ros_bag", "RosBag"),
    ".db3": ("ros_bag", "RosBag"),
    ".bin": ("nmnist", "BinFile"),
    ".csv": ("text", "TextFile"),
    ".tsv": ("text", "TextFile"),
    ".txt": ("text", "TextFile"),
}
EVENT_SUFFIXES = frozenset(READERS)
HDF5_SUFFIXES = (".h5", ".hdf5")
WRITTEN_SUFFIXES = (".dat", ".npy", *HDF5_SUFFIXES, ".csv")
TEXT_SUFFIXES = frozenset(suffix for suffix, (module, _) in READERS.items() if module == "text")
"""In a folder with other inputs, these files are more often notes or labels than events."""

"""`python -m tests.benchmarks.neon [FOLDER]`: which hot loops use NEON on a Pi 4's Cortex-A72.

numba compiles each kernel here without vectorising it. Its LLVM IR is then optimised and compiled
for Arm by the same LLVM, and the assembly is kept in FOLDER. Nothing runs on Arm.
"""

import os
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np

from tests.benchmarks.harness import markdown

TRIPLE = "aarch64-unknown-linux-gnu"
_ON_LANES = re.compile(r"^\t(?!mov|dup|ld|st)(\w+)\t.*\bv\d+\.\d+[bhsd]", re.MULTILINE)


def run_kernels():
    from kinesight import events, frontend
    from kinesight.events import tensor_kernels
    from kinesight.pose import decode_poses, decoder, feature_maps
    from kinesight.tracking import gate
    from kinesight_drivers import row_products
    from kinesight_drivers.frontend.software import brief, fast, klt, pyramid, refinement
    from kinesight_drivers.inference.network import Tensor

    gray = np.random.default_rng(0).integers(0, 256, (120, 160), np.uint8)
    gate.ChangeDetector()(gray)
    yield gate._cell_sums
    square, rows = np.zeros((16, 16), np.float32), np.zeros(6, np.int32)
    row_products.add_row_products(square, square, rows, rows, 0, 6, square.copy())
    yield row_products.add_row_products
    frontend.track_klt(gray[None], gray[None], np.full((1, 1, 2), 60, np.int32))
    yield from (pyramid._build, klt._template, klt._correlate, klt._track)
    yield from (refinement._sample, refinement._step)
    fast.find_corners(gray, 20, fast.RADIUS_PX)
    yield from (fast._candidate_runs, fast._score_runs)
    frontend.match_descriptors(*np.zeros((2, 1, 8), np.int32))
    yield brief.nearest
    events.histo(events.make_events(0, 0, 0, 0), np.zeros((1, 2, 8, 8), np.float32), 1000)
    tensor_kernels.fade(square[0], np.float32(0.5), np.float32(0), square[1])
    yield from (tensor_kernels.add, tensor_kernels.fade)
    decode_poses(*(Tensor(np.zeros((9, 9, depth), np.uint8)) for depth in (17, 34, 64)))
    yield from (feature_maps._mark_peaks, feature_maps.walk_pose, decoder._decode)


def keep_ir():
    """Note each library's IR before the x86 back end rewrites it, which `inspect_llvm` shows."""
    from numba.core.codegen import CPUCodeLibrary

    finalize = CPUCodeLibrary._finalize_final_module

    def keep_and_finalize(library):
        library.portable_ir = str(library._final_module)
        library._finalized = True
        library._get_module_for_linking()  # The copy that callers link in is made now too.
        finalize(library)

    CPUCodeLibrary._finalize_final_module = keep_and_finalize


def arm_assembly(kernel):
    target = llvm.Target.from_triple(TRIPLE)
    machine = target.create_target_machine(cpu="cortex-a72", opt=3)
    machine.set_asm_verbosity(True)
    compiled = kernel.overloads[kernel.signatures[0]]
    module = llvm.parse_assembly(compiled.library.portable_ir)
    module.triple, module.data_layout = TRIPLE, str(machine.target_data)
    name = compiled.fndesc.mangled_name
    for function in module.functions:  # Leaves out the wrappers that Python calls.
        if not function.is_declaration and function.name != name:
            function.linkage = "internal"
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization, options.slp_vectorization = True, False  # as numba has them
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return machine.emit_assembly(module)


def innermost_loops(assembly):
    """Each one's code, found by LLVM's comments on its blocks."""
    loops = {}
    for block in re.split(r"^(?=\.LBB|// %bb)", assembly, flags=re.MULTILINE):
        if "This Inner Loop Header" in block:
            loops[block[2 : block.index(":")]] = block
        elif (header := re.search(r"in Loop: Header=(\w+)", block)) and header[1] in loops:
            loops[header[1]] += block
    return list(loops.values())


def main():
    with tempfile.TemporaryDirectory() as cache:
        # A cached kernel has no IR, and one that is tuned for this processor would mislead.
        os.environ.update(
            NUMBA_CACHE_DIR=cache, NUMBA_OPT="1", NUMBA_LOOP_VECTORIZE="0", NUMBA_CPU_NAME="generic"
        )
        # By this other name for x86-64, `simd.add_products` takes the form that it has on Arm.
        triple = llvm.get_process_triple().replace("x86_64", "amd64")
        llvm.get_process_triple = lambda: triple
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        keep_ir()
        rows = []
        for kernel in run_kernels():
            name = f"{kernel.__module__.rpartition('.')[2]}.{kernel.__name__}"
            assembly = arm_assembly(kernel)
            for folder in sys.argv[1:]:
                Path(folder, f"{name}.s").write_text(assembly)
            loops = [_ON_LANES.findall(loop) for loop in innermost_loops(assembly)]
            commonest = Counter(max(loops, key=len, default=[])).most_common(3)
            rows.append(
                {
                    "Kernel": f"`{name}`",
                    "Innermost loops": len(loops),
                    "With NEON": sum(map(bool, loops)),
                    "Commonest in the fullest": ", ".join(f"{n} `{op}`" for op, n in commonest),
                }
            )
    print(markdown(rows))


if __name__ == "__main__":
    main()

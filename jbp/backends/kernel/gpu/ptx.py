"""LLVM's work of turning text into PTX, which the driver compiles for the card at hand."""

import llvmlite.binding as llvm

from jbp.backends.kernel.processor import Processor, parsed

# Volta's instructions, which every later card takes too.
NVIDIA = Processor("nvptx64-nvidia-cuda", "sm_70", "+ptx64", vector_bytes=128, registers=32)
OLDEST = 70  # compute capability

# As on a CPU, float32's subnormal numbers count as 0.
ATTRIBUTES = 'attributes #0 = { nounwind convergent "denormal-fp-math-f32"="preserve-sign" }'


def compiled(text: str) -> str:
    module, machine = parsed(f"{text}\n{ATTRIBUTES}", NVIDIA, jit=False)
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    builder.getModulePassManager().run(module, builder)
    return machine.emit_assembly(module)

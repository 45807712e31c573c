"""The processor that code is made for, and LLVM's work of turning text into its instructions."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from jbp.backends.interface import Unsupported

ATTRIBUTES = (
    'attributes #0 = { nounwind noinline "min-legal-vector-width"="512" "prefer-vector-width"="512" }'
)

# The entry point. Like XLA, it has subnormal numbers count as 0, since they can take a hundred times as long.
X86_ENTRY = """
declare void @llvm.x86.sse.stmxcsr(ptr)
declare void @llvm.x86.sse.ldmxcsr(ptr)
define void @kernel(ptr %scratch, ptr %arguments) #0 {
  %usual = alloca i32
  %flushing = alloca i32
  call void @llvm.x86.sse.stmxcsr(ptr %usual)
  %before = load i32, ptr %usual
  %after = or i32 %before, 32832
  store i32 %after, ptr %flushing
  call void @llvm.x86.sse.ldmxcsr(ptr %flushing)
  call void @work(ptr %scratch, ptr %arguments)
  call void @llvm.x86.sse.ldmxcsr(ptr %usual)
  ret void
}"""
ARM_ENTRY = """
declare i64 @llvm.aarch64.get.fpcr()
declare void @llvm.aarch64.set.fpcr(i64)
define void @kernel(ptr %scratch, ptr %arguments) #0 {
  %usual = call i64 @llvm.aarch64.get.fpcr()
  %flushing = or i64 %usual, 16777216
  call void @llvm.aarch64.set.fpcr(i64 %flushing)
  call void @work(ptr %scratch, ptr %arguments)
  call void @llvm.aarch64.set.fpcr(i64 %usual)
  ret void
}"""
ENTRIES = {"x86_64": X86_ENTRY, "aarch64": ARM_ENTRY, "arm64": ARM_ENTRY}


class Processor(NamedTuple):
    triple: str
    name: str
    features: str
    vector_bytes: int
    registers: int  # for vectors

    @property
    def family(self) -> str:
        return self.triple.partition("-")[0]

    @property
    def has_masks(self) -> bool:
        """Whether it is quick to store some of a vector's lanes. With AVX2, AMD's take a dozen cycles."""
        return self.vector_bytes == 64

    @property
    def permute(self) -> str | None:
        """The intrinsic, if it has one, that picks 32-bit lanes of a vector by a vector of their numbers."""
        names = {64: "llvm.x86.avx512.permvar.si.512", 32: "llvm.x86.avx2.permd"}
        return names.get(self.vector_bytes) if self.family == "x86_64" else None


@cache
def host() -> Processor:
    triple = llvm.get_process_triple()
    processor = Processor(triple, llvm.get_host_cpu_name(), "", 16, 32)
    if processor.family not in ENTRIES:
        raise Unsupported(f"the processor {triple}")
    if processor.family != "x86_64":
        return processor._replace(name="generic" if "linux" in triple else processor.name)  # NEON, not SVE
    features = llvm.get_host_cpu_features()
    size = 64 if features.get("avx512bw") else 32 if features.get("avx2") else 16
    return processor._replace(
        features=features.flatten(), vector_bytes=size, registers=32 if size == 64 else 16
    )


def optimised(text: str, processor: Processor) -> tuple[Any, Any]:
    """LLVM's module, and its machine. The text is already vectorised, so few passes are needed."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(processor.triple)
    machine = target.create_target_machine(cpu=processor.name, features=processor.features, opt=2, jit=True)
    # In LLVM's global context. The garbage collector could free any other before its module, and crash.
    module = llvm.parse_assembly("\n".join([text, ENTRIES[processor.family], ATTRIBUTES]))
    module.triple = processor.triple
    module.data_layout = str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_dead_code_elimination_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module, machine


def loaded(text: str, processor: Processor) -> Callable[[int, int], None]:
    """The entry point, in this process. ctypes lets go of Python's lock while it runs."""
    engine = llvm.create_mcjit_compiler(*optimised(text, processor))
    engine.finalize_object()
    function: Any = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(
        engine.get_function_address("kernel")
    )
    function.engine = engine  # which owns the machine code
    return function

"""The host processor, and LLVM's code generator for it. llvmlite is imported on first use."""

import threading
from functools import cache
from importlib.util import find_spec
from typing import Any

from nnlab.engine.backends.compiled.spec import Processor

AVX512 = Processor(vector_bytes=64, register_count=32)
AVX2 = Processor(vector_bytes=32, register_count=16)
NEON = Processor(vector_bytes=16, register_count=32)

# llvmlite's global LLVM context is not thread-safe.
LLVM_LOCK = threading.RLock()


def is_llvmlite_installed() -> bool:
    return find_spec("llvmlite") is not None


@cache
def get_llvmlite_error() -> str | None:
    """Return why an installed llvmlite cannot generate and run code, or None if it can."""
    try:
        from llvmlite import binding

        with LLVM_LOCK:
            binding.check_jit_execution()
            create_target_machine()
    except Exception as error:  # a broken installation can raise any type
        return f"{type(error).__name__}: {error}"
    return None


@cache
def detect_processor() -> Processor | None:
    """Return the host's vector registers; None without a usable llvmlite or fused multiply-add."""
    if not is_llvmlite_installed() or get_llvmlite_error():
        return None
    from llvmlite import binding

    if binding.get_process_triple().startswith(("aarch64", "arm64")):
        return NEON
    features = binding.get_host_cpu_features()
    if features.get("avx512dq"):
        return AVX512
    return AVX2 if features.get("avx2") and features.get("fma") else None


def describe_target() -> str:
    """Return what machine code depends on, other than its source."""
    from llvmlite import __version__, binding

    features = binding.get_host_cpu_features().flatten()
    return repr((__version__, binding.get_process_triple(), binding.get_host_cpu_name(), features))


def create_target_machine() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=binding.get_host_cpu_name(),
        features=binding.get_host_cpu_features().flatten(),
        opt=2,
        reloc="pic",
        codemodel="small",
        jit=True,
    )


def compile_module(module: Any) -> bytes:
    """Return an object file for an `llvmlite.ir.Module`.

    No IR pass is run: the emitters have already unrolled and vectorized the loops.
    """
    from llvmlite import binding

    with LLVM_LOCK:
        parsed_module = binding.parse_assembly(str(module))
        parsed_module.verify()
        return bytes(create_target_machine().emit_object(parsed_module))


def load_object_code(object_code: bytes) -> Any:
    """Link an object file into this process. Its code lives as long as the returned engine."""
    from llvmlite import binding

    with LLVM_LOCK:
        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), create_target_machine())
        engine.add_object_file(binding.ObjectFileRef.from_data(object_code))
        engine.finalize_object()
        return engine

"""Object files of compiled kernels, in the user's cache directory. The cache changes no result."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from nnlab import engine
from nnlab.cache import get_cache_directory
from nnlab.engine.backends.compiled.spec import KernelSpec
from nnlab.engine.backends.compiled.target import describe_target

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def get_kernel_path(spec: KernelSpec) -> Path:
    key = hashlib.sha256(_compute_build_digest() + repr(spec).encode())
    return get_cache_directory() / "kernels" / key.hexdigest()[:32]


def read_object_code(spec: KernelSpec) -> bytes | None:
    """Return a kernel's cached object file, or None if it is missing or fails its checksum."""
    with suppress(OSError):
        contents = get_kernel_path(spec).read_bytes()
        checksum, object_code = contents[:_CHECKSUM_BYTES], contents[_CHECKSUM_BYTES:]
        if checksum == hashlib.sha256(object_code).digest():
            return object_code
    return None


def write_object_code(spec: KernelSpec, object_code: bytes) -> None:
    """Store a kernel's object file, unless the cache directory cannot be written."""
    path = get_kernel_path(spec)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(object_code).digest() + object_code)


def list_engine_sources() -> list[Path]:
    """Return every module whose formulas or loops can end up in a kernel."""
    return sorted(Path(engine.__file__).parent.rglob("*.py"))


@cache
def _compute_build_digest() -> bytes:
    digest = hashlib.sha256(describe_target().encode())
    for path in list_engine_sources():
        digest.update(path.read_bytes())
    return digest.digest()

"""The compiled backend: SIMD loops around the engine's own formulas, generated with llvmlite.

docs/compiled-backend.md describes the design. `spec` lists what a kernel's code depends on,
`record_layout` and `memory_layout` assign addresses, `codegen` emits the loops, `simd` traces the
NumPy formulas, and `runtime` calls the result. A cached kernel is loaded without `codegen`.
"""

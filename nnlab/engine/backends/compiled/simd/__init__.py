"""A thin layer over llvmlite: loops, integers, pointers, and NumPy formulas traced into SIMD."""

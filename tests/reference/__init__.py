"""The mathematics of fewbits on plain integers and lists, written to be read.

It shares no code with the package. Tests take expected values from it, and benchmarks time it.
"""

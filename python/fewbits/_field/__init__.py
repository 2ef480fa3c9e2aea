"""Finite fields as NumPy array types.

`array` and `guards` are the ndarray subclass. Its NumPy hooks lead to `ufuncs` and `functions`,
which check the operands and pass them to the modules that compute.
"""

from fewbits._field.array import FieldArray
from fewbits._field.factory import GF

__all__ = ["GF", "FieldArray"]

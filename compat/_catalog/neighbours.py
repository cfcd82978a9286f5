"""What the compiled packages beside JAX have dropped. They cannot stay at their old release."""

from .removal import Removal, each

# fmt: off
_DATA = "tensorflow.python.data"
_WINDOWS = """
    barthann bartlett blackman blackmanharris bohman boxcar chebwin cosine exponential flattop
    gaussian general_gaussian hamming hann kaiser nuttall parzen triang tukey
"""

ENTRIES = [
    *each(_DATA + ".experimental.ops.{}_options", "distribute optimization threading",
        kind="module", removed="2.7", native=f"{_DATA}.ops.options"),
    *each("scipy.linalg.{}", "tri tril triu", removed="1.13", native="numpy.{}"),
    *each("scipy.signal.{}", _WINDOWS, removed="1.13", native="scipy.signal.windows.{}"),
    Removal("scipy.integrate.trapz", removed="1.14", native="scipy.integrate.trapezoid"),
    Removal("scipy.integrate.cumtrapz", removed="1.14",
        native="scipy.integrate.cumulative_trapezoid"),
    Removal("PIL.Image.ANTIALIAS", removed="10.0", native="PIL.Image.LANCZOS"),
    *each("PIL.Image.{}", "LINEAR CUBIC", removed="10.0", native="PIL.Image.BI{}"),
    Removal("Bio.Data.SCOPData", "module", removed="1.82", restored=False,
        advice="use Bio.Data.PDBData, whose tables know other modified residues"),
]

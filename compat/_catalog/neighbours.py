"""What the compiled packages beside JAX have dropped. They cannot stay at their old release."""

from .removal import Removal, each

# fmt: off
_DATA = "tensorflow.python.data"

ENTRIES = [
    *each(_DATA + ".experimental.ops.{}_options", "distribute optimization threading",
        kind="module", removed="2.7", native=f"{_DATA}.ops.options"),
    Removal("Bio.Data.SCOPData", "module", removed="1.82", restored=False,
        advice="use Bio.Data.PDBData, whose tables know other modified residues"),
]

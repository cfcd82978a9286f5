"""Every name that old releases offered in the modules that libraries were built on.

`tools/old_exports.py` records them in `old_exports.txt`. A line `[module]` is followed by a line
for each of its names: the name, and then its forms, oldest first. A form is
`first:last:kind:origin:detail`, with the first and last recorded release that had it.
"""

import functools
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

RECORD = Path(__file__).with_name("old_exports.txt")

#: Here a function that still exists is held against its old parameters too.
EXTENSION_MODULES = """
    jax.abstract_arrays jax.ad_util jax.api_util jax.core jax.custom_derivatives jax.dtypes
    jax.interpreters.ad jax.interpreters.batching jax.interpreters.mlir
    jax.interpreters.partial_eval jax.interpreters.pxla jax.interpreters.xla jax.linear_util
    jax.util
""".split()  # noqa: SIM905
MODULES = EXTENSION_MODULES + """
    jax jax.ad_checkpoint jax.api jax.custom_batching jax.errors jax.extend.backend jax.extend.core
    jax.extend.core.primitives jax.extend.linear_util jax.extend.random
    jax.extend.source_info_util jax.flatten_util jax.interpreters jax.lax jax.lax.linalg jax.lib
    jax.lib.xla_bridge jax.prng jax.random jax.stages jax.tree_util
""".split()  # fmt: skip  # noqa: SIM905
#: Libraries took the same names from where they were defined.
PRIVATE_TWINS = {
    module.replace("jax.", "jax._src.", 1): module
    for module in [*EXTENSION_MODULES, "jax.api", "jax.random", "jax.stages", "jax.tree_util"]
}

#: Names that JAX still has, but with other parameters or for something else. The patch
#: `old-equations` looks after one more, `trace_to_jaxpr_dynamic`.
CHANGED = {
    "jax": "ad",
    "jax.api_util": "donation_vector",
    "jax.core": "call extend_axis_env_nd gensym new_jaxpr_eqn str_eqn_compact unmapped_aval",
    "jax.dtypes": "canonicalize_dtype",
    "jax.interpreters.ad": """
        backward_pass call_transpose closed_backward_pass jvp linearize map_transpose
        reducing_transposes vjp""",
    "jax.interpreters.batching": """
        batch batch_custom_vjp_bwd batch_jaxpr batch_jaxpr2 batch_jaxpr_axes broadcast
        broadcast_batcher defreducer from_elt matchaxis reducer_batcher vectorized_batcher vtile""",
    "jax.interpreters.mlir": """
        aval_to_ir_type aval_to_ir_types emit_python_callback ir_constant ir_constants
        jaxpr_subcomp lower_jaxpr_to_fun lower_jaxpr_to_module shape_tensor""",
    "jax.interpreters.partial_eval": """
        abstract_eval_fun dce_jaxpr_call_rule dce_jaxpr_closed_call_rule debug_info new_eqn_recipe
        trace_to_jaxpr_dynamic2 tracers_to_jaxpr""",
    "jax.interpreters.pxla": """
        create_compile_options global_aval_to_result_handler global_avals_to_results_handler
        shard_args""",
}


class Export(NamedTuple):
    """One name of one module, as some releases had it."""

    module: str
    name: str
    first: str
    last: str
    #: module, borrowed (from Python), annotation, primitive, class, function, table or value.
    kind: str
    #: The module of JAX that defined a class or function, without `jax.` and `_src.`. For a module
    #: or a borrowed object, its whole path.
    origin: str
    #: A function's parameters, such as `x,axis=,*,keep=`; a primitive's name; a value's type.
    detail: str

    @property
    def path(self) -> str:
        return f"{self.module}.{self.name}"


@functools.cache
def exports_of(module: str) -> dict[str, list[Export]]:
    onwards = RECORD.read_text(encoding="utf-8").partition(f"[{module}]\n")[2]
    lines = map(str.split, onwards.partition("\n[")[0].splitlines())
    return {
        name: [Export(module, name, *form.split(":")) for form in forms] for name, *forms in lines
    }


def forms_in(release: Version, module: str, name: str) -> list[Export]:
    """The form of that release, or else those of the nearest releases before and after it."""
    forms = exports_of(module).get(name, [])
    before = [form for form in forms if Version(form.first) <= release][-1:]
    after = [form for form in forms if Version(form.last) >= release][:1]
    return list(dict.fromkeys(after + before))

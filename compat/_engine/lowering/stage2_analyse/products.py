"""Finds the matrix products that are only summed over names, so that no row's need be built.

A name becomes one more contracted dimension only if both factors carry it. Then the same terms
are added, in another order. Summing one factor first would make other terms, which can overflow.
"""

from collections import Counter
from typing import Any

import jax.numpy as jnp

from ..transfer import Transfer
from .annotated import AnnotatedEqn, AnnotatedJaxpr, Product


def link_products(body: AnnotatedJaxpr) -> None:
    """Fill in the `products` of each sum."""
    jaxpr = body.jaxpr.jaxpr
    atoms = [*jaxpr.outvars, *(atom for eqn in jaxpr.eqns for atom in eqn.invars)]
    uses = Counter(map(id, atoms))
    products: dict[int, Product] = {}
    for op in body.ops:
        consumed = {
            operand: products[atom]
            for operand, atom in enumerate(map(id, op.eqn.invars))
            if atom in products and uses[atom] == 1
        }
        if op.name == "dot_general":
            products[id(op.eqn.outvars[0])] = Product(op, None)
        elif consumed and op.name == "transpose" and not consumed[0].transpose:
            products[id(op.eqn.outvars[0])] = Product(consumed[0].op, op)
        elif consumed and _is_sum_over_our_names(op):
            op.products = {
                operand: product._replace(contracted=op.crosses.intersection(*product.op.in_names))
                for operand, product in consumed.items()
                if _rounds_alike(op, product.op)
            }


def _is_sum_over_our_names(op: AnnotatedEqn) -> bool:
    params = op.eqn.params
    is_sum = op.name == "psum" or params.get("kind") is Transfer.SUM
    return is_sum and not params.get("axis_index_groups") and op.crosses == set(op.axes)


def _rounds_alike(total: AnnotatedEqn, product: AnnotatedEqn) -> bool:
    """Under psum a row's own product may overflow a narrow float. pdot never had such a value."""
    atoms: list[Any] = [*product.eqn.invars, *product.eqn.outvars]
    dtype, *others = {atom.aval.dtype for atom in atoms}
    if others:
        return False
    if total.name != "psum" or not jnp.issubdtype(dtype, jnp.floating):
        return True
    return jnp.finfo(dtype).maxexp >= jnp.finfo(jnp.float32).maxexp

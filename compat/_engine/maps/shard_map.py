"""`shard_map` as it was until JAX 0.6."""

import functools
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import jax
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec
from jax.tree_util import PyTreeDef

from ... import _jax
from ..._errors import listed
from ..._settings import SHARD_MAP_FROM, SHARD_MAP_REWRITE_FROM, settings
from ..lowering.jaxprs import replay, struct_of
from ..lowering.replication.eager import run_eagerly
from ..lowering.replication.rewriting import Replay
from ..lowering.replication.rules import ShardAnalysis, can_be_typed, require_known
from ..lowering.stage1_plan.layouts import Names
from ..lowering.stage2_analyse.analysis import Analysis
from ..lowering.stage2_analyse.annotated import AnnotatedJaxpr
from .call import function_name, title_of
from .call_plan import CallPlan, Leaves, Site
from .codegen.ports import Port, port_of
from .explain import Explanation, explain_shard_map
from .program import require_callable
from .trees import Prefix, namer


def shard_map(
    f: Callable[..., Any],
    mesh: Any,
    in_specs: Any,
    out_specs: Any,
    check_rep: bool = True,
    auto: Collection[Hashable] = frozenset(),
) -> Callable[..., Any]:
    """Run `f` on each device's shard of its arguments, as `jax.experimental.shard_map` did.

    Inside `f`, each device gets its own gradient of a replicated value. Today's `jax.shard_map`
    sums it over the devices. Loops and branches may start from constants.

    `in_specs` and `out_specs` are pytree prefixes of PartitionSpecs. An argument whose spec is
    None is passed as it is. `check_rep` refuses a result that may differ along a mesh axis that
    its spec omits. `auto` names the mesh axes that are left to the compiler.

    The returned function has the methods `explain` and `port`, which take the same arguments.
    """
    require_callable("shard_map", f)
    if not isinstance(mesh, Mesh | AbstractMesh):
        raise TypeError(f"shard_map takes a Mesh as its second argument, but got {mesh!r}.")
    mesh = getattr(mesh, "native", mesh)
    definition = _ShardMap(f, mesh, in_specs, out_specs, check_rep, frozenset(auto), Site.here())
    definition.require_valid_specs()

    @functools.wraps(f, updated=())
    def mapped(*args: Any) -> Any:
        return definition.call(args)

    mapped.explain = definition.explain  # type: ignore[attr-defined]
    mapped.port = definition.port  # type: ignore[attr-defined]
    return mapped


@dataclass(frozen=True)
class _Traced:
    analysis: Analysis
    body: AnnotatedJaxpr
    out_tree: PyTreeDef


@dataclass(frozen=True, eq=False)
class _ShardMap:
    fun: Callable[..., Any]
    mesh: Any
    in_specs: Any
    out_specs: Any
    check_rep: bool
    auto: frozenset[Hashable]
    made_at: Site

    @property
    def title(self) -> str:
        return title_of("shard_map", self.fun)

    def require_valid_specs(self) -> None:
        if unknown := self.auto.difference(self.mesh.axis_names):
            raise ValueError(
                f"{self.title}: auto names {listed(unknown)}, but the mesh has only the axes "
                f"{listed(self.mesh.axis_names)}."
            )
        if self.in_specs is None:
            raise TypeError(f"{self.title}: in_specs is None. To replicate everything, give P().")
        for name, specs in (("in_specs", self.in_specs), ("out_specs", self.out_specs)):
            for path, spec in jax.tree_util.tree_leaves_with_path(specs):
                where = f"{self.title}: {name}{jax.tree_util.keystr(path)} is {spec!r}"
                if not isinstance(spec, PartitionSpec):
                    raise TypeError(f"{where}, but it has to be a PartitionSpec.")
                if taken := _axes_in(spec) & self.auto:
                    raise ValueError(f"{where}, but `auto` leaves {listed(taken)} to the compiler.")

    def call(self, args: tuple[Any, ...]) -> Any:
        if settings.call_listener:
            settings.call_listener(self, args, {})
        if not self.auto and not _jax.manual_axes() and _jax.has_explicit_axes(self.mesh):
            args = self._resharded(args)
        if _jax.at_top_level() and not self.auto:
            return self._spread(self._run_eagerly)(*args)
        mapped = self._checked(self._trace(args)) if self.check_rep else self._spread(self.fun)
        if _jax.STAGING in _jax.enclosing_traces() or not (self.check_rep or self.auto):
            return mapped(*args)
        # One primitive at a time, JAX can run neither `auto` nor the rules that we have wrapped.
        return jax.jit(self._of_shards(mapped, args))(*self._shards(args))

    def explain(self, *args: Any) -> Explanation:
        """Describe how a call with these arguments would be laid out, without running it."""
        traces = []

        def call(*args: Any) -> Any:
            traces.append(traced := self._trace(args))
            mapped = self._checked(traced) if self.check_rep else self._as_traced(traced, False)
            return mapped(*args)

        shards = list(map(struct_of, self._shards(args)))
        results, out_tree = jax.tree.flatten(jax.eval_shape(self._of_shards(call, args), *shards))
        tree, specs = jax.tree.structure(args), self._specs_of(args)
        placed = functools.partial(NamedSharding, self.mesh)
        plan = CallPlan(
            self.title,
            function_name(self.fun),
            self.mesh,
            traces[0].analysis.plan,
            Leaves(tree, shards, [placed(spec) for spec in specs if spec is not None]),
            Leaves(out_tree, results, list(map(placed, self._result_specs(out_tree)))),
            donated=[False] * len(shards),
            lifted=[],
            made_at=self.made_at,
            called_at=Site.here(),
        )
        paths = [namer("args", tree)(leaf) for leaf, spec in enumerate(specs) if spec is not None]
        return explain_shard_map(plan, paths, traces[0].body)

    def port(self, *args: Any) -> str:
        """The source of a function that takes the body, and returns this map in plain JAX."""
        return self.write_port().standing_alone()

    def write_port(self) -> Port:
        return port_of("shard_map", function_name(self.fun), self, None)

    def _spread(self, body: Callable[..., Any], check: bool = False, results: bool = True) -> Any:
        """JAX's shard_map of `body`. Its messages name the user's function and parameters."""
        named = functools.wraps(self.fun, updated=())(lambda *args: body(*args))
        named.__name__ = function_name(self.fun)
        out_specs = self.out_specs if results else ()
        return _jax.shard_map(named, self.mesh, self.in_specs, out_specs, check, self.auto)

    def _sizes(self) -> dict[Hashable, int]:
        """The mesh axes along which this map, and no map around it, splits values."""
        taken = self.auto | _jax.manual_axes() | _jax.spmd_axis_names()
        return {axis: size for axis, size in self.mesh.shape.items() if axis not in taken}

    def _specs_of(self, args: tuple[Any, ...]) -> list[PartitionSpec | None]:
        prefix = Prefix.of(self.in_specs, "shard_map's in_specs")
        return prefix.over(jax.tree.structure(args), "arguments")

    def _result_specs(self, tree: PyTreeDef) -> list[PartitionSpec | None]:
        return Prefix.of(self.out_specs, "shard_map's out_specs").over(tree, "results")

    def _shards(self, args: tuple[Any, ...]) -> list[Any]:
        """The leaves that have a spec."""
        has_spec = [spec is not None for spec in self._specs_of(args)]
        return list(compress(jax.tree.leaves(args), has_spec))

    def _of_shards(self, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        """`function` of the arguments, as a function of those leaves."""
        leaves, tree = jax.tree.flatten(args)
        specs = self._specs_of(args)

        def of_shards(*shards: Any) -> Any:
            given = iter(shards)
            merged = (x if spec is None else next(given) for x, spec in zip(leaves, specs))
            return function(*tree.unflatten(merged))

        of_shards.__name__ = function_name(self.fun)
        return of_shards

    def _resharded(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """`jax.make_mesh` now gives explicit axes, of which old code knows nothing."""
        leaves, tree = jax.tree.flatten(args)
        return tree.unflatten(
            x if spec is None else _jax.as_shard_map_takes(x, self.mesh, spec)
            for x, spec in zip(leaves, self._specs_of(args))
        )

    def _in_names(self, args: tuple[Any, ...]) -> list[Names]:
        return [_axes_in(spec) for spec in self._specs_of(args) if spec is not None]

    def _run_eagerly(self, *args: Any) -> Any:
        sizes = dict(self.mesh.shape)
        body = functools.partial(self.fun, *args)
        shards, in_names = self._shards(args), self._in_names(args)
        result, out_names = run_eagerly(body, shards, in_names, sizes, self.check_rep)
        if self.check_rep and (fault := self._false_claim(jax.tree.structure(result), out_names)):
            raise ValueError(fault)
        return result

    def _trace(self, args: tuple[Any, ...]) -> _Traced:
        """Trace the body once, with JAX's own check off."""
        analysis, traces = ShardAnalysis.over(self._sizes()), []

        def trace_body(*args: Any) -> tuple[()]:
            jaxpr, out_tree = analysis.trace(self._of_shards(self.fun, args), self._shards(args))
            body = analysis.annotate(jaxpr, self._in_names(args))
            traces.append(_Traced(analysis, body, out_tree))
            return ()

        jax.eval_shape(lambda: self._spread(trace_body, results=False)(*args))
        return traces[0]

    def _checked(self, traced: _Traced) -> Callable[..., Any]:
        """The map under `check_rep`, which also decided the gradients taken from outside."""
        analysis, body = traced.analysis, traced.body
        require_known(body)
        if self._false_claim(traced.out_tree, body.out_names):
            # The first releases accepted more. What only they could run has their gradients.
            lenient = ShardAnalysis.over(self._sizes(), gathers_replicate=True)
            out_names = lenient.annotate(body.jaxpr, body.in_names).out_names
            if fault := self._false_claim(traced.out_tree, out_names):
                raise ValueError(fault)
            return self._as_traced(traced, check=False)
        if settings.is_before(SHARD_MAP_REWRITE_FROM) and not settings.is_before(SHARD_MAP_FROM):
            return self._as_traced(traced, check=False)

        is_typed = not _jax.manual_axes() and can_be_typed(body, frozenset(analysis.plan.layouts))
        if is_typed and not _jax.TYPES_SAY_WHAT_VARIES:  # the check is still the old one
            return self._as_traced(traced, check=True)

        def rewritten(*args: Any) -> Any:
            results = Replay(analysis, is_typed).evaluate(body, self._shards(args))
            return traced.out_tree.unflatten(results)

        return self._spread(rewritten, check=is_typed)

    def _as_traced(self, traced: _Traced, check: bool) -> Callable[..., Any]:
        def replayed(*args: Any) -> Any:
            return traced.out_tree.unflatten(replay(traced.body.jaxpr, self._shards(args)))

        return self._spread(replayed, check)

    def _false_claim(self, tree: PyTreeDef, out_names: Sequence[Names]) -> str | None:
        """The message for the first result that may vary along an axis that its spec omits."""
        for leaf, (spec, varies) in enumerate(zip(self._result_specs(tree), out_names)):
            if spec is not None and (omitted := varies - _axes_in(spec)):
                axes = listed(axis for axis in self.mesh.axis_names if axis in omitted)
                return (
                    f"{self.title} has out_specs that require replication, which can't be "
                    f"statically inferred: {namer('result', tree)(leaf)} may differ along the "
                    f"mesh axes {axes}, but its spec {spec} omits them. Name them in the spec, or "
                    "reduce over them with psum or pmean. If the devices do agree, pass "
                    "check_rep=False."
                )
        return None


def _axes_in(spec: PartitionSpec) -> Names:
    entries = (entry if isinstance(entry, tuple | list) else [entry] for entry in spec)
    return frozenset(axis for entry in entries for axis in entry if axis is not None)

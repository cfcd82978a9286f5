"""The types of results, and Python integers that do not fit."""

from ..change import Change, Sign, paths

_JAX_RULES = "jax-compat does not rewrite JAX's type promotion"
_OPERATORS = " ".join(
    f"__{side}{name}__"
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "and", "or", "xor")
    for side in ("", "r")
)

# fmt: off
ENTRIES = [
    Change("wide-integer-operands", "0.2.19",
           old="an operator converted a Python integer beyond 32 bits to the array's type",
           new="it raises `OverflowError`", advice="write it as a float, or as a `np.uint32`",
           restorer="integers:wide_operands",
           functions=paths("jax.Array", f"{_OPERATORS} __eq__ __ne__ __lt__ __le__ __gt__ __ge__")
           + paths("jax.numpy", "where clip mod remainder divide true_divide floor_divide add "
                   "subtract multiply maximum minimum bitwise_and bitwise_or bitwise_xor"),
           example="i.astype('uint32') & 0xFFFFFFFF"),
    Change("integers-wrap", "0.4.31",
           old="with NumPy 1, a Python integer that did not fit the type wrapped round",
           new="with NumPy 2 it raises `OverflowError`",
           advice="write `np.array(n).astype(dtype)`", restorer="integers:wrapping_conversions",
           functions=(*paths("jax.numpy", "array asarray full full_like"), "jax.random.fold_in"),
           example="jnp.uint32(-1)"),
    Change("none-is-nan", "0.6.0",
           old="`jnp.array` read None as NaN", new="it raises an error", advice="write `jnp.nan`",
           restorer="integers:none_is_nan", functions=paths("jax.numpy", "array asarray"),
           example="jnp.array([1.0, None])"),
    Change("dtype-of-numpy", "0.7.2",
           callers="everyone",
           old="`jax.dtypes.dtype` named the 64-bit type of a Python or NumPy value",
           new="it is private, and names the type that JAX would use",
           advice="use `np.result_type`", restorer="integers:dtype_as_given",
           functions=("jax.dtypes.dtype",), sign=Sign.CALL, example="jax.dtypes.dtype(1.0).name"),

    Change("weak-results", "0.3.14",
           old="a float function of a Python integer gave a float32 that promoted what it met",
           new="the result is weakly typed, so bfloat16 stays bfloat16",
           advice="wrap it in `jnp.float32`", why_not=_JAX_RULES,
           functions=paths("jax.numpy", "sqrt log log2 log10 exp sin cos tanh"),
           sign=Sign.ON_INTEGER, example="x.astype(jnp.bfloat16) / jnp.sqrt(64)"),
    Change("integers-to-float64", "0.3.14",
           old="with 64 bits enabled, int32 became float64 in a division or a float function",
           new="it becomes float32", advice="convert it yourself", why_not=_JAX_RULES,
           example="in_64_bits(lambda: i / 2)"),
    Change("integer-statistics", "0.3.14",
           old="`histogram` and `polyder` of integers gave integers", new="they give floats",
           advice="convert the result", why_not=_JAX_RULES,
           functions=paths("jax.numpy", "histogram polyder"),
           example="jnp.histogram(i, 2)[0]"),
    Change("narrow-statistics", "0.3.14",
           old="`median`, `quantile` and `linspace` of bfloat16 gave float32",
           new="they keep the type", advice="convert first", why_not=_JAX_RULES,
           functions=paths("jax.numpy", "median quantile percentile linspace"),
           example="jnp.median(x.astype(jnp.bfloat16))"),
    Change("numpy-promotion", "0.4.31",
           old="NumPy 1 chose a type by a scalar's value, and let `uint8 + 300` widen",
           new="NumPy 2 goes by the scalar's type, and a Python number has none",
           advice="convert the operands yourself, or install NumPy 1 with JAX below 0.7.2",
           why_not="they are NumPy's own rules",
           functions=paths("numpy", "float16 float32 float64 int8 int16 int32 uint8 uint16 uint32"),
           sign=Sign.OPERAND,
           example="np.float32(1) * 2.0"),
    Change("array-as-dtype", "0.8.0",
           old="an array could stand for its dtype", new="that raises an error",
           advice="add `.dtype`", why_not="any function may take a dtype, and the error is clear",
           example="i.astype(x)"),
]

"""Random draws, and the initializers that are built on them."""

from ..change import Change, Sign, paths

#: JAX's switches for other ways to sample. Every release so far has had them off, and `install`
#: keeps them so, whatever a later release takes for its default.
SAMPLER_MODES = {
    "jax_high_dynamic_range_gumbel": False,
    "jax_legacy_random_uniform": True,
    "jax_random_normal_mode": "low",
}
SCALING_INITIALIZERS = "variance_scaling " + " ".join(
    f"{name}_{distribution}"
    for name in ("glorot", "xavier", "he", "kaiming", "lecun")
    for distribution in ("normal", "uniform")
)
_INITIALIZERS = paths(
    "jax.nn.initializers", f"uniform normal orthogonal delta_orthogonal {SCALING_INITIALIZERS}"
)
_NO_WAY = "nothing gives the old numbers"

# fmt: off
ENTRIES = [
    Change("random-stream", "0.5.0",
           callers="everyone",
           old="a key gave the bits of the first Threefry scheme",
           new="it gives those of the partitionable one",
           advice="set `JAX_THREEFRY_PARTITIONABLE=0`",
           restorer="random:choose_stream", functions=paths("jax.random", "PRNGKey key"),
           example="random.uniform(random.PRNGKey(7), (3,))"),
    Change("bfloat16-draws", "0.4.7",
           callers="everyone",
           old="every sampler and initializer made a bfloat16 from 16 random bits",
           new="they make it from 8 others", advice=_NO_WAY,
           restorer="random:bfloat16_from_16_bits",
           functions=_INITIALIZERS + paths(
               "jax.random", "uniform normal truncated_normal bernoulli categorical gumbel "
               "exponential laplace logistic cauchy"),
           sign=Sign.WITH_WORD, words="bfloat16 bf16",
           example="random.uniform(key, (5,), jnp.bfloat16)"),
    Change("normal-initializer-rounding", "0.12.0",
           targets=" ".join(_INITIALIZERS), callers="everyone",
           old="a normal initializer drew first and then scaled",
           new="it scales a constant first, which rounds differently",
           advice="multiply `jax.random.normal` by the scale",
           restorer="random:scale_after_drawing",
           example="nn.initializers.normal(0.3)(key, (16,), jnp.bfloat16).view('uint16')"),
    Change("initializer-dtype", "0.2.20",
           old="initializers made float32 unless told otherwise",
           new="they make float64 when that is enabled", advice="pass `dtype=jnp.float32`",
           restorer="random:initializers_in_float32", functions=_INITIALIZERS,
           example="in_64_bits(lambda: nn.initializers.lecun_normal()(key, (2, 2)))"),
    Change("initializer-dtype-by-position", "0.3.0",
           old="`dtype` followed `out_axis` among the arguments of the scaling initializers",
           new="`batch_axis` does", advice="pass it by keyword",
           restorer="random:initializer_dtype_by_position",
           functions=paths("jax.nn.initializers", SCALING_INITIALIZERS),
           example="nn.initializers.he_normal(0, 1, jnp.float16)(key, (2, 2))"),
    Change("gamma-draws", "0.4.14",
           callers="everyone",
           old="a gamma variate with a parameter below 1 was scaled by a power of a uniform `u`",
           new="that is `1 - u`, in all the samplers that are built on it", advice=_NO_WAY,
           restorer="random:gamma_boost", sign=Sign.CALL,
           functions=paths(
               "jax.random", "gamma loggamma beta dirichlet t chisquare f generalized_normal ball"),
           example="random.gamma(key, 0.3, (5,))"),
    Change("beta-underflow", "0.3.5",
           old="`beta` and `dirichlet` divided gamma variates, which underflow for tiny parameters",
           new="they work with logarithms", advice=_NO_WAY,
           restorer="random:ratios_of_gammas", functions=paths("jax.random", "beta dirichlet"),
           example="random.beta(key, 0.002, 0.002, (6,))"),
    Change("t-draws", "0.4.5",
           old="`t` drew its normal and its gamma variate with one key",
           new="it uses two", advice=_NO_WAY,
           restorer="random:t_from_one_key", functions=("jax.random.t",), sign=Sign.CALL,
           example="random.t(key, 3.0, (5,))"),
    Change("poisson-draws", "0.12.1",
           old="with a rate of 10 or more, each element kept the last value that was accepted",
           new="it keeps the first", advice=_NO_WAY,
           restorer="random:poisson_keeps_last", functions=("jax.random.poisson",), sign=Sign.CALL,
           example="random.poisson(key, 50.0, (8,))"),
    Change("logistic-draws", "0.7.0",
           old="`logistic` began with a uniform that was at least the type's epsilon",
           new="it may be smaller, which shifts every draw", advice=_NO_WAY,
           restorer="random:logistic_from_epsilon", functions=("jax.random.logistic",),
           sign=Sign.CALL, example="random.logistic(key, (256,), jnp.bfloat16).min()"),
    Change("narrow-randint", "0.7.2",
           old="`randint` drew 8-bit and 16-bit integers in their own width",
           new="it draws 32 bits", advice=_NO_WAY,
           restorer="random:narrow_randint", functions=("jax.random.randint",),
           sign=Sign.WITH_WORD, words="int8 uint8 int16 uint16",
           example="random.randint(key, (8,), 0, 100, 'uint8')"),
    Change("choice-noise", "0.3.15",
           old="`choice` drew its noise in the default float type",
           new="it uses the type of the weights", advice="convert `p` to float32",
           restorer="random:choice_in_default_float", functions=("jax.random.choice",),
           example="random.choice(key, 4, (8,), p=jnp.full(4, 0.25, 'float16'))"),
    Change("rbg-under-vmap", "0.4.26", since="0.2.23",
           targets="jax.lax.rng_bit_generator_p", callers="everyone",
           old="under `vmap`, each `rbg` key gave what it gives alone",
           new="all rows are drawn from the first key", advice="use `jax.lax.map`",
           restorer="random:rbg_per_key",
           example="jax.vmap(lambda k: lax.rng_bit_generator(k, (2,))[1])"
                   "(jnp.arange(8, dtype='uint32').reshape(2, 4))"),
    Change("batched-keys", "0.4.29",
           targets="jax.random", callers="everyone",
           old="many samplers and initializers, but not `bits` or `split`, took a batch of one key "
               "for that key",
           new="they raise an error", advice="write `keys[0]`",
           restorer="random:batch_of_one_key", example="random.uniform(key[None])"),
    Change("categorical-broadcast", "0.3.25",
           old="`categorical` ignored a `shape` that asked it to broadcast the logits",
           new="it returns that shape", advice="ask for the shape that you need",
           why_not="it was a bug",
           functions=("jax.random.categorical",),
           example="random.categorical(key, x[None], shape=(3,))"),
]

"""The functions of `jax.nn`."""

from ..change import Change, Sign, paths

# fmt: off
ENTRIES = [
    Change("masked-softmax", "0.4.12",
           old="`where` kept elements out of the sum in `softmax` and `log_softmax`, but they "
               "still got a finite result",
           new="they get 0 and `-inf`, and a product with a one-hot label is NaN",
           advice="mask the result with `jnp.where`",
           restorer="nn:masked_softmax", functions=paths("jax.nn", "softmax log_softmax"),
           sign=Sign.WITH_WORD, words="where=",
           example="nn.log_softmax(x, where=x < 1, initial=0)"),
    Change("relu6-gradient", "0.4.6",
           old="the slope of `relu6` at 0 and 6 was 0.5, which `hard_sigmoid` and `hard_swish` "
               "inherited",
           new="it is 0", advice="write `jnp.minimum(jnp.maximum(x, 0), 6)`",
           restorer="nn:relu6_at_its_corners",
           functions=paths("jax.nn", "relu6 hard_sigmoid hard_silu hard_swish"),
           example="gradient(nn.relu6, x)"),
    Change("sigmoid-of-integers", "0.3.18",
           old="`sigmoid` and `silu` took integers and booleans", new="they raise an error",
           advice="convert to float first",
           restorer="nn:activations_of_integers", functions=paths("jax.nn", "sigmoid silu swish"),
           example="nn.sigmoid(i)"),
    Change("one-hot-float-count", "0.4.14",
           old="`one_hot` took a float as the number of classes", new="it raises an error",
           advice="pass an `int`",
           restorer="nn:one_hot_with_float_count", functions=("jax.nn.one_hot",),
           sign=Sign.WITH_FLOAT, example="nn.one_hot(i, 4.0)"),
    Change("one-hot-narrow-labels", "0.12.2",
           old="with more classes than the labels' type can count, `one_hot` set several ones",
           new="it sets one", advice="widen the labels", why_not="it was a bug",
           functions=("jax.nn.one_hot",),
           example="nn.one_hot(i.astype('uint8'), 300).sum()"),
    Change("gelu-of-integers", "0.3.16",
           old="`gelu` halved an integer", new="it treats it as a float",
           advice="convert to float first", why_not="it was a bug",
           functions=("jax.nn.gelu",),
           example="nn.gelu(i)"),
]

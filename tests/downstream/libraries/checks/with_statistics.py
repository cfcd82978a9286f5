"""NumPyro, Distrax with TensorFlow Probability, and jaxopt."""

import jax
import jax.numpy as jnp

KEYS = jax.random.split(jax.random.PRNGKey(0))
X, Y = jnp.linspace(-1, 1, 6), jnp.array([-0.7, -0.1, 0.4, 0.6, 1.3, 1.5])


def flat(*arrays):
    return jnp.concatenate([jnp.ravel(array) for array in arrays])


def inference():
    import numpyro
    from numpyro import distributions, infer
    from numpyro.infer import autoguide

    def model(y=None):
        slope = numpyro.sample("slope", distributions.Normal(0, 2))
        noise = numpyro.sample("noise", distributions.Gamma(2.0, 2.0))
        with numpyro.plate("data", len(X)):
            numpyro.sample("y", distributions.Normal(slope * X, noise), obs=y)

    # Adapting the step size would magnify differences in rounding.
    kernel = infer.NUTS(model, step_size=0.05, adapt_step_size=False, max_tree_depth=3)
    options = dict(num_chains=2, chain_method="parallel", progress_bar=False)
    chains = infer.MCMC(kernel, num_warmup=1, num_samples=3, **options)
    chains.run(KEYS[0], Y)
    drawn = infer.Predictive(model, chains.get_samples())(KEYS[1])["y"]
    fit = infer.SVI(model, autoguide.AutoNormal(model), numpyro.optim.Adam(0.1), infer.Trace_ELBO())
    found = [
        chains.get_samples()["slope"],
        drawn[0],
        fit.run(KEYS[1], 4, Y, progress_bar=False).losses,
    ]
    if not numpyro.__version__.startswith("0.10"):  # that one traces with its own `Trace`
        from numpyro.infer.inspect import get_dependencies

        found.append(
            jnp.array([*map(len, get_dependencies(model, (Y,))["prior_dependencies"].values())])
        )
    return flat(*found)


def distributions():
    import distrax
    from tensorflow_probability.substrates import jax as tfp

    def draw(key, location):
        # Distrax inverts a `Lambda` by walking its jaxpr, which 0.1.2 cannot do on its own JAX.
        inverse = lambda y: jnp.log(jnp.arctanh(y - 1.0) / 0.2)
        given = inverse if distrax.__version__ == "0.1.2" else None
        inverted = distrax.Lambda(lambda x: jnp.tanh(jnp.exp(x) * 0.2) + 1.0, given)
        bent = distrax.Transformed(distrax.Normal(location, 0.3), inverted)
        mixed = distrax.Transformed(tfp.distributions.Logistic(location, 1.0), tfp.bijectors.Exp())
        gamma = tfp.distributions.Gamma(2.0 + location, 1.0)
        wide = distrax.MultivariateNormalDiag(X * location, jnp.ones(6))
        pair = tfp.distributions.MultivariateNormalTriL(X[:2], jnp.array([[1.0, 0], [0.5, 2]]))
        found = [one.sample(seed=key) for one in (bent, mixed, gamma, wide, pair)]
        densities = [one.log_prob(x) for one, x in zip((bent, mixed, gamma, wide, pair), found)]
        divergence = distrax.Normal(location, 2.0).kl_divergence(tfp.distributions.Normal(0.0, 1.0))
        return jax.lax.psum(flat(*found, *densities, divergence), "devices")

    return jax.pmap(draw, "devices")(KEYS, jnp.array([0.25, 0.5]))[0]


def solvers():
    import jaxopt

    def ridge(w, penalty):
        return jnp.mean((w[0] * X + w[1] - Y) ** 2) + penalty * jnp.sum(w**2)

    def solved(penalty):
        start = jnp.ones(2)
        descent = jaxopt.GradientDescent(ridge, stepsize=0.3, maxiter=100, tol=1e-6)
        slope = jax.grad(lambda penalty: descent.run(start, penalty).params[0])(penalty)
        best = jaxopt.LBFGS(ridge, maxiter=3).run(start, penalty).params
        root = jaxopt.Bisection(lambda x, c: x**3 - c, 0.0, 2.0, check_bracket=False)
        return flat(slope, best, root.run(c=penalty).params)

    return jax.pmap(solved)(jnp.array([0.1, 0.5])).ravel()

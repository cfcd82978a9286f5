"""Runs JAX's own tests of xmap, soft_pmap and pjit, at tag jax-v0.3.17, against compat."""

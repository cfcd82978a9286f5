- id: jax-compat-scan
  name: jax-compat scan
  description: List uses of removed JAX APIs.
  entry: jax-compat scan
  language: python
  types_or: [python, jupyter]
  # pre-commit installs no extras.
  additional_dependencies: ["libcst>=1.4", "pathspec>=0.12"]
  require_serial: true

- id: jax-compat-fix
  name: jax-compat fix
  description: Rewrite uses of removed JAX APIs.
  entry: jax-compat fix
  language: python
  types_or: [python, jupyter]
  additional_dependencies: ["libcst>=1.4", "pathspec>=0.12"]
  require_serial: true

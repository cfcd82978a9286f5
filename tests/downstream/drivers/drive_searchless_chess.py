"""One parameter update of Searchless Chess's training loop, held against an unsharded one."""

import sys

import jax
import numpy as np
import optax
from support import CHECKOUT, stub

sys.path.insert(0, str(CHECKOUT.parent))
stub("apache_beam", "grain", "orbax", "orbax.checkpoint")

from searchless_chess.src import config, training, training_utils, transformer  # noqa: E402

LEARNING_RATE = 1e-2
sequences = np.random.default_rng(0).integers(16, size=(16, 6)).astype(np.uint32)
mask = np.arange(6) < np.full((16, 1), 2)
model = transformer.TransformerConfig(vocab_size=16, embedding_dim=16, num_layers=1, num_heads=2)
data = config.DataConfig(batch_size=16, num_return_buckets=16, split="train", policy="action_value")
schedule = config.TrainConfig(data=data, learning_rate=LEARNING_RATE, num_steps=0)
trained = training.train(schedule, model, lambda config: [(sequences, mask)])

predictor = transformer.build_transformer_predictor(model)
loss = jax.jit(training_utils.make_loss_fn(predictor))
initial = predictor.initial_params(
    rng=jax.random.PRNGKey(model.seed), targets=np.zeros((1, 1), np.uint32)
)
optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(LEARNING_RATE))
updates, _ = optimizer.update(jax.grad(loss)(initial, sequences, mask), optimizer.init(initial))
before, after, expected = (
    loss(params, sequences, mask)
    for params in (initial, trained, optax.apply_updates(initial, updates))
)
print(f"loss {before:.4f} -> {after:.4f}")
np.testing.assert_allclose(after, expected, rtol=1e-4)
assert after < before

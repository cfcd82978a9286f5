"""FermiNet's own command finds the energy of a lithium atom with K-FAC, on two devices."""

import csv
import os

import numpy as np
from support import CHECKOUT, run_script

#: Every tenth energy that the same command logs on the real JAX 0.2.19, with jaxlib 0.1.75.
RECORDED = [-5.321377, -4.78994, -5.074395, -5.559434, -6.552909, -6.309763]
OPTIONS = {
    "system.atom": "Li",
    "batch_size": 64,
    "debug.deterministic": True,
    "network.detnet.hidden_dims": ((16, 4), (16, 4)),
    "network.detnet.determinants": 2,
    "pretrain.iterations": 0,
    "mcmc.burn_in": 10,
    "mcmc.move_width": 0.2,
    "optim.optimizer": "kfac",
    "optim.iterations": 60,
    "log.save_path": "log",
}

os.environ["PYTHONPATH"] = os.pathsep.join([str(CHECKOUT), os.environ.get("PYTHONPATH", "")])
flags = [f"--config.{name}={value}" for name, value in OPTIONS.items()]
run_script(CHECKOUT / "bin/ferminet", f"--config={CHECKOUT}/ferminet/configs/atom.py", *flags)
with open("log/train_stats.csv") as file:
    energies = [float(row["energy"]) for row in csv.DictReader(file)]
print("energies:", *energies)
np.testing.assert_allclose(energies[9::10], RECORDED, rtol=1e-4)

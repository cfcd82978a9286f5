"""AlphaFold's feature pipeline and model, with random weights, from a sequence to a PDB file."""

import numpy as np
from alphafold.common import protein
from alphafold.data import pipeline
from alphafold.model import config, model

SEQUENCE = "MKTAYIAK"
ALIGNMENT = [SEQUENCE, "MKTAYLAK", "MRTAYIAK", "MKSAYIGK"]

tiny = config.model_config("model_3")
tiny.data.common.max_extra_msa = tiny.data.eval.max_msa_clusters = 2
tiny.data.common.num_recycle = tiny.model.num_recycle = 1
tiny.model.embeddings_and_evoformer.evoformer_num_block = 1
tiny.model.embeddings_and_evoformer.extra_msa_stack_num_block = 1
tiny.model.heads.structure_module.num_layer = 1
tiny.model.global_config.zero_init = False  # or every atom would lie at the origin

runner = model.RunModel(tiny)
raw = pipeline.make_sequence_features(SEQUENCE, "tiny", len(SEQUENCE))
raw |= pipeline.make_msa_features([ALIGNMENT], [[[0] * len(SEQUENCE)] * len(ALIGNMENT)])
features = runner.process_features(raw, random_seed=0)
result = runner.predict(features)
structure = protein.from_prediction(features, result)
print("pLDDT:", result["plddt"].round(2))

nitrogen, alpha_carbon = np.moveaxis(np.asarray(structure.atom_positions)[:, :2], 1, 0)
np.testing.assert_allclose(np.linalg.norm(nitrogen - alpha_carbon, axis=-1), 1.46, atol=0.02)
assert alpha_carbon.std(0).min() > 0 and np.isfinite(result["plddt"]).all()
assert protein.to_pdb(structure).count(" CA ") == len(SEQUENCE)

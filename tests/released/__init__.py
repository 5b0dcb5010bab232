"""What the release at commit d3dee66 did, as recorded by running it. Never record these again.

Every run here trained with SETTINGS, on the store in tests/formats/1/optional.

| Path             | Content                                                                 |
| surface.json     | `surface.py`'s names, flags and settings. Options hold only differences. |
| vectors.npz      | Each model's vectors, and what each method in `finished` inferred       |
| stopped_at_N/    | A run that was killed after N of its 8 steps, of which 4 make an epoch  |
| finished/        | A whole run, whose space holds every learned method                     |
| speller.json     | The names and shapes of dep_alacarte_spelling's stored weights          |
"""

SETTINGS = """
data=files data.path=store data.min_count=1 data.heldout_words=4 data.block_tokens=1000
model.dim=4 model.subsample=null model.threads=1 trainer=cpu trainer.max_epochs=2
evaluation.benchmarks=[heldout]
""".split()  # noqa: SIM905

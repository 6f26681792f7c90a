"""Train the emulators that ship in jaxsat/emulator/data, from the Magneticum table there."""

from pathlib import Path

import jax

from jaxsat.emulator import RELEASED_HYPERPARAMETERS, Snapshots, save_emulator, train_emulator

DATA_DIRECTORY = Path(__file__).parents[1] / "jaxsat" / "emulator" / "data"

if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    for mass_def, released in RELEASED_HYPERPARAMETERS.items():
        for recipe, hyperparameters in (("default", None), ("paper", released)):
            snapshots = Snapshots.magneticum(mass_def)
            emulator = train_emulator(snapshots, mass_def, recipe=recipe, hyperparameters=hyperparameters)
            save_emulator(emulator, DATA_DIRECTORY / f"{mass_def}-{recipe}.h5", overwrite=True)

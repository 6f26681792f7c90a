"""Blinding: secret offsets on the cosmological parameters of a posterior (docs/analyses.md)."""

import dataclasses
import hashlib
import io
import json
import os
import secrets
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_config_dir

from jaxsat.errors import InputError
from jaxsat.sampling import Posterior, RunMetadata

KEY_VARIABLE = "JAXSAT_BLINDING_KEY"
# Several times the standard deviation that each parameter has in a survey like SDSS, or under a typical prior.
_MAX_OFFSETS = {"omega_m": 0.06, "sigma_8": 0.15, "omega_b": 0.008, "h": 0.08, "n_s": 0.06}
_MAX_OFFSETS |= {"a_s": 6e-10, "w0": 0.4, "wa": 0.8, "m_nu": 0.2}
# Derived parameters are proportional to sigma_8 times this power of omega_m.
_OMEGA_M_EXPONENTS = {"s_8": 0.5, "sigma_8_omega_m2": 2.0}
_COSMOLOGICAL_NAMES = {*_MAX_OFFSETS, *_OMEGA_M_EXPONENTS}


def load_blinding_key() -> str:
    """The value of JAXSAT_BLINDING_KEY or, if that is unset, the user's random key, which is created on first use."""
    if key := os.environ.get(KEY_VARIABLE):
        return key
    path = Path(user_config_dir("jaxsat")) / "blinding-key"
    try:
        if not path.exists():
            # A hard link publishes the complete file, and keeps the first key if two runs start together.
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary_path = path.with_name(f".partial-{secrets.token_hex(8)}")
            temporary_path.write_text(secrets.token_hex(16))
            try:
                path.hardlink_to(temporary_path)
            except FileExistsError:
                pass
            finally:
                temporary_path.unlink()
        return path.read_text().strip()
    except OSError as error:
        raise InputError(f"cannot use the blinding key {path} ({error.strerror}): set {KEY_VARIABLE}") from error


def blind_posterior(posterior: Posterior, key: str) -> Posterior:
    """A copy whose cosmological draws are shifted by offsets that depend only on `key`.

    Entries of `run` that are keyed by a cosmological parameter are withheld. `sealed` keeps all the originals.
    """
    draws = posterior.draws
    shifted = {name: draws[name] + _compute_offset(name, key) for name in _MAX_OFFSETS if name in draws}
    omega_m_ratio, sigma_8_ratio = (shifted[x] / draws[x] if x in draws else 1.0 for x in ("omega_m", "sigma_8"))
    for name in _OMEGA_M_EXPONENTS.keys() & draws.keys():
        shifted[name] = draws[name] * sigma_8_ratio * omega_m_ratio ** _OMEGA_M_EXPONENTS[name]
    originals: dict[str, Any] = {name: draws[name] for name in shifted}
    np.savez_compressed(sealed := io.BytesIO(), run=json.dumps(dict(posterior.run)), **originals)
    blinding = {"key_id": _hash_key("key_id", key).hex()[:8], "parameters": [x for x in draws if x in shifted]}
    run = RunMetadata(_remove_cosmology(dict(posterior.run)) | {"blinded": blinding})
    return dataclasses.replace(posterior, draws=draws | shifted, run=run, sealed=sealed.getvalue())


def unblind_posterior(posterior: Posterior) -> Posterior:
    """Restore the original of a blinded posterior, bit for bit. No key is needed.

    Args:
        posterior: The posterior. One that is not blinded is returned unchanged.

    Returns:
        The unblinded posterior.
    """
    if posterior.sealed is None:
        return posterior
    originals = dict(np.load(io.BytesIO(posterior.sealed)))
    run = json.loads(str(originals.pop("run")))
    return dataclasses.replace(posterior, draws=posterior.draws | originals, run=run, sealed=None)


def _compute_offset(name: str, key: str) -> float:
    """Of either sign, with a magnitude that is uniform in 0.2 to 1 times the maximum."""
    digest = _hash_key(name, key)
    return (-1) ** digest[0] * _MAX_OFFSETS[name] * (0.2 + 0.8 * int.from_bytes(digest[1:7]) / 2**48)


def _hash_key(purpose: str, key: str) -> bytes:
    return hashlib.sha256(os.fsencode(f"{purpose}:{key}")).digest()


def _remove_cosmology(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _remove_cosmology(item) for name, item in value.items() if name not in _COSMOLOGICAL_NAMES}
    return [_remove_cosmology(item) for item in value] if isinstance(value, list | tuple) else value

"""Batches of one size, so that any number of rows needs one compiled program."""

import numpy as np


def split_into_batches(rows: np.ndarray, batch_size: int) -> np.ndarray:
    """Split an array along its first axis. The first rows are repeated to fill the last batch.

    Args:
        rows: An array with shape (row, ...).
        batch_size: The number of rows in a batch.

    Returns:
        The batches, with shape (batch, `batch_size`, ...).
    """
    return np.resize(rows, (-(-len(rows) // batch_size), batch_size, *rows.shape[1:]))

"""Other libraries' NUTS. Each returns one chain of shape (`count`, dimension), after as many draws of warm-up."""

import jax
import numpy as np

MAX_TREE_DEPTH = 8


def run_numpyro(compute_log_density, start, seed, count):
    from numpyro.infer import MCMC, NUTS

    kernel = NUTS(potential_fn=lambda x: -compute_log_density(x), dense_mass=True, max_tree_depth=(6, MAX_TREE_DEPTH))
    mcmc = MCMC(kernel, num_warmup=count, num_samples=count, progress_bar=False)
    mcmc.run(jax.random.key(seed), init_params=start)
    return np.asarray(mcmc.get_samples())


def run_blackjax(compute_log_density, start, seed, count):
    import blackjax

    keys, options = jax.random.split(jax.random.key(seed)), {"max_num_doublings": MAX_TREE_DEPTH}
    warm_up = blackjax.window_adaptation(blackjax.nuts, compute_log_density, is_mass_matrix_diagonal=False, **options)
    (state, settings), _ = warm_up.run(keys[0], start, num_steps=count)
    nuts = blackjax.nuts(compute_log_density, **settings)
    return np.asarray(blackjax.util.run_inference_algorithm(keys[1], nuts, count, initial_state=state)[1][0].position)


def run_nutpie(compute_log_density, start, seed, count):
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    value_and_gradient = jax.jit(jax.value_and_grad(compute_log_density))

    def evaluate(vector):
        value, gradient = value_and_gradient(vector)
        return float(value), np.array(gradient)

    model = from_pyfunc(
        len(start),
        lambda: evaluate,
        lambda *_: lambda vector: {"vector": vector},
        [np.dtype(float)],
        [start.shape],
        ["vector"],
        make_initial_point_fn=lambda _: start.copy(),
    )
    options = {"adaptation": "low_rank", "maxdepth": MAX_TREE_DEPTH, "progress_bar": False}
    return np.asarray(
        nutpie.sample(model, draws=count, tune=count, chains=1, seed=seed, **options).posterior["vector"][0]
    )


SAMPLERS = {"NumPyro": run_numpyro, "BlackJAX": run_blackjax, "nutpie": run_nutpie}

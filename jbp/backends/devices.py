"""The devices of this process."""

import jax


def local_devices() -> tuple[jax.Device, ...]:
    """All that this process has, unless `jax.default_device` names one device or one kind."""
    chosen = default_device()
    return (chosen,) if isinstance(chosen, jax.Device) else tuple(jax.local_devices(backend=chosen))


def platform() -> str:
    """The kind of the `local_devices`: "cpu", "gpu" or "tpu"."""
    return jax.default_backend() if default_device() is None else local_devices()[0].platform


def default_device() -> jax.Device | str | None:
    return jax.config.jax_default_device

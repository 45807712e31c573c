import jax
import jax.numpy as jnp
import pytest

import jbp


class Softplus(jbp.Unit):
    def __call__(self, v):
        return jnp.logaddexp(v, 0)

    def derivative(self, v, y):
        return jax.nn.sigmoid(v)


class LogCosh(jbp.Loss):
    def error(self, y, d):
        return jnp.log(jnp.cosh(y - d))

    def derivative(self, y, d):
        return jnp.tanh(y - d)


class SlightlyWrongUnit(Softplus):
    def derivative(self, v, y):
        return 1.000001 * jax.nn.sigmoid(v)


class WrongSignLoss(LogCosh):
    def derivative(self, y, d):
        return jnp.tanh(d - y)


class NanUnit(Softplus):
    def derivative(self, v, y):
        return jnp.sqrt(v)


@pytest.mark.slow
def test_right_derivatives_pass_and_precision_is_left_alone():
    assert jbp.check_gradients(Softplus()) < 1e-12
    assert jbp.check_gradients(LogCosh()) < 1e-12
    assert jbp.check_gradients(jbp.mlp([2, 3, 3], output="softmax", loss="cross-entropy")) < 1e-12
    assert jnp.zeros(()).dtype == jnp.float32


@pytest.mark.parametrize("part", [SlightlyWrongUnit(), WrongSignLoss(), NanUnit()], ids=type)
def test_wrong_derivatives_fail(part):
    with pytest.raises(AssertionError, match="input->hidden"):
        jbp.check_gradients(part)


def test_a_users_unit_and_loss_learn():
    network = jbp.mlp([2, 8, 1], hidden=Softplus(), output="linear", loss=LogCosh(), init_range=1)
    run = jbp.train(network, jbp.tasks.xor(), jbp.momentum(0.05, 0.8), subjects=32, epochs=500)
    assert run.score()["accuracy"].mean() > 0.95

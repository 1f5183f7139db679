"""What tests in several folders share, and that is no fixture."""

from stacjax.fields.preparing import prepare
from stacjax.fields.trainer import Trainer


def trainer_for(data, task, config, devices=None):
    return Trainer(prepare(data, task, config), task, config, devices)

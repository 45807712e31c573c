"""Learning rules, stopping criteria and the weight update of one subject."""

from jbp.learning import scoring as scoring  # so that `jbp.scoring` can be the first name that is used

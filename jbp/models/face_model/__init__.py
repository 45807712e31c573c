"""What the studies of expressions and of Megamix share: the model, people's scores, and the actors."""

"""What an experiment asks of its subjects, checked before anything is compiled."""

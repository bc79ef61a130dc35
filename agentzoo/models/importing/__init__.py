"""Other people's Keras models as `Network`s, without running their code."""

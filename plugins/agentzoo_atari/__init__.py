"""The Arcade Learning Environment's games."""


def register() -> None:
    import ale_py  # importing it registers every game

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # or each game prints a banner

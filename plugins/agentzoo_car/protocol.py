"""What goes over the wire to the car: one code on each line."""

HOST, CAMERA_PORT, COMMAND_PORT = "127.0.0.1", 8000, 8001
#: Left, centre and right; forward, stop and reverse.
STEERING, THROTTLE = ("S450", "S360", "S270"), ("T394", "T370", "T330")
FRONT, REAR = "red", "green"
#: Stop is sent this many times between episodes, which tells the simulated car to go to a new start.
STOPS_BETWEEN_EPISODES = 3


def spell(throttle: int, steer: int, steering: tuple[str, ...], throttles: tuple[str, ...]) -> list[str]:
    """A hobby speed controller takes the first reverse as a brake."""
    forward, stop, reverse = throttles
    return [steering[1 - steer], *{1: [forward], 0: [stop], -1: [reverse, stop, reverse]}[throttle]]

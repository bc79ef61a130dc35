import pytest

from agentzoo.learning.backend import startup


@pytest.fixture(params=["keras2", "keras3"])
def keras(request):
    if request.param == "keras3":
        return startup.keras
    import tf_keras

    return tf_keras

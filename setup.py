"""Maps plugins/ and weights/ into the one distribution; everything else is in pyproject.toml."""

from setuptools import find_packages, setup

plugins = find_packages("plugins")

setup(
    packages=[*find_packages(include=["agentzoo", "agentzoo.*"]), *plugins, "agentzoo_weights"],
    package_dir={
        "agentzoo": "agentzoo",
        "agentzoo_weights": "weights",
        **{name: f"plugins/{name}" for name in plugins if "." not in name},
    },
    package_data={"agentzoo": ["py.typed", "*/templates/**/*.jinja"], "agentzoo_weights": ["*.h5", "*.json"]},
)

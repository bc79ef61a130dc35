"""Finding what is installed: plugins, environments, agents and presets."""

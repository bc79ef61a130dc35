"""Finding a small program from examples."""

import gymnasium


def register() -> None:
    module = "agentzoo_codegen.env"
    gymnasium.register("codegen-v0", f"{module}:CodegenEnv", vector_entry_point=f"{module}:CodegenVectorEnv")

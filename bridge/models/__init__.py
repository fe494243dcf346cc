"""The specs: frozen, validated when built, each able to lower itself."""

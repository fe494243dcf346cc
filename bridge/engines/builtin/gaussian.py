from bridge.engines.builtin.field_methods import exact, gibbs, mean_field

__all__ = ["exact", "gibbs", "mean_field"]

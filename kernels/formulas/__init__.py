"""Every update formula and metric, written once for all backends. Imports no compiler."""

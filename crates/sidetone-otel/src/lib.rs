//! OpenTelemetry and Prometheus export for Sidetone.

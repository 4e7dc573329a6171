"""The ops of the cnm and transform dialects, their verifiers, and views of their structure."""

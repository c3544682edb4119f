"""Defines what a model's answer must look like, and reads replies into typed answers.

A *form* is one shape of answer. It supplies the JSON schema that is sent to the model, and reads
the reply. A reply that cannot be read raises `InvalidReply`, whose message is sent back to the
model in one request for *repair*. A *hold* is a valid reply that declines to forecast.

- `form` has the `Form` base class, the repair request and the readers that all forms share.
- `binary` asks for a probability for each yes-or-no market. Markets that make one question are
  answered together.
- `quantity` asks for percentiles of a number or a date.

Start with `form.Form`. Schemas and error messages here reach models, so treat them as prompts.
"""

"""Plans whose steps an agent proposes and claims, and only the verifier settles."""

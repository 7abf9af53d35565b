"""The small experiments of the chapter on GPT-1 to GPT-3. The paper's own experiments need none of this."""

"""Making files public on Cloudflare Pages: checking and staging them, wrangler, and the proof that they are live."""

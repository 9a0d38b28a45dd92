export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function ask(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, body ? post : {}).catch(() => {
    throw new Refusal(0, "The review server does not answer. Start it again.");
  });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response.json();
}

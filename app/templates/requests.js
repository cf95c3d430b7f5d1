// Talking to `meme open`.

const token = new URLSearchParams(location.search).get("token");
const serverAddress = (path, settings) => `/${path}?${new URLSearchParams({ ...settings, token })}`;

async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("`meme open` has stopped. Every label shown as saved is on disk. Start it again to go on.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const ask = async (path, settings) => (await request(serverAddress(path, settings))).json();
const tell = async (path, body) => (await request(serverAddress(path), { method: "POST", body: JSON.stringify(body) })).json();

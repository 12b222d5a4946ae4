// This script carries challenges to the browser's passkeys, and their answers back.
// The server decides what each challenge stands for.

const bytes = (base64) => Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
const base64 = (buffer) => btoa(String.fromCharCode(...new Uint8Array(buffer)));
const byID = (id) => document.getElementById(id);

async function post(path, body = {}) {
  const response = await fetch(path, { method: "POST", body: JSON.stringify(body) });
  if (response.status === 401) throw new Error("you are signed out; load the page again");
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

// sign has a passkey answer the challenge that the server gives for subject.
async function sign(path, subject) {
  const { challenge, credentials } = await post(`${path}/begin`, subject);
  const allowCredentials = credentials.map((id) => ({ type: "public-key", id: bytes(id) }));
  const { rawId, response } = await navigator.credentials.get({
    publicKey: { challenge: bytes(challenge), allowCredentials, userVerification: "required" },
  });
  const assertion = {
    credential: base64(rawId),
    authenticator_data: base64(response.authenticatorData),
    client_data: base64(response.clientDataJSON),
    signature: base64(response.signature),
  };
  return post(`${path}/finish`, { challenge, assertion });
}

async function pair() {
  const secret = location.hash.slice(1);
  const { challenge, name, user, algorithms } = await post("/door/pair/begin", secret);
  const { rawId, response } = await navigator.credentials.create({
    publicKey: {
      challenge: bytes(challenge),
      rp: { name: "fwlog" },
      user: { id: bytes(user), name, displayName: `fwlog: ${name}` },
      pubKeyCredParams: algorithms,
      authenticatorSelection: { residentKey: "required", requireResidentKey: true, userVerification: "required" },
    },
  });
  const made = { secret, credential: base64(rawId), client_data: base64(response.clientDataJSON), object: base64(response.attestationObject) };
  byID("code").textContent = await post("/door/pair/finish", made);
  byID("start").hidden = true;
  byID("paired").hidden = false;
  // On loopback the terminal serves this page, and no dashboard runs yet.
  byID("onward").hidden = location.protocol !== "https:";
}

async function act(button) {
  const form = button.closest("form");
  const outcome = await sign("/act", { ...Object.fromEntries(new FormData(form)), verb: button.dataset.verb });
  form.closest("details")?.removeAttribute("open");
  document.body.dataset.version = "answered"; // an answer to another machine is no event yet
  const notice = byID("notice");
  notice.textContent = outcome;
  setTimeout(() => notice.textContent === outcome && (notice.textContent = ""), 8000);
}

// A reload would count as coming from the site that linked here, and so have no cookie.
const reopen = () => location.replace(location.origin + location.pathname + location.search);

const buttons = {
  "#sign-in": () => sign("/door/sign-in").then(reopen),
  "#sign-out": () => post("/door/sign-out").then(reopen),
  "#again": reopen,
  "#pair": pair,
  "[data-verb]": act,
};

function explain(error) {
  const stated = document.querySelector(".door")?.dataset.origin;
  if (stated && stated !== location.origin) return `this dashboard takes passkeys only at ${stated}`;
  if (!window.PublicKeyCredential) return "this browser has no passkeys";
  return error.name === "NotAllowedError" ? "no passkey was used" : error.message.replace(/\.$/, "");
}

let busy = false;

document.addEventListener("click", async (event) => {
  const selector = Object.keys(buttons).find((selector) => event.target.matches(selector));
  if (!selector) return;
  event.preventDefault();
  if (busy) return;
  const problem = event.target.closest("form, section")?.querySelector(".problem") ?? byID("notice");
  [busy, problem.textContent] = [true, ""];
  try {
    await buttons[selector](event.target);
  } catch (error) {
    problem.textContent = `That did not work: ${explain(error)}.`;
  }
  busy = false;
});

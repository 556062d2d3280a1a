// The form that asks for the token. A token never stays in the address bar or the history.

const form = document.querySelector("form");
const refusal = form.querySelector("[role=alert]");

history.replaceState(null, "", location.pathname);

form.onsubmit = async (event) => {
  event.preventDefault();
  const answer = await fetch(`./?${new URLSearchParams(new FormData(form))}`).catch(() => null);
  if (answer?.ok) return location.reload();
  refusal.textContent = answer ? "That is not the token." : "Kinesight is not answering.";
  refusal.hidden = false;
  form.token.select();
};

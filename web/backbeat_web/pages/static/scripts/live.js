// A page that is on view holds a socket, and is sent its content whenever that changes.

import { csrfToken, main, parse, show } from "./content.js";

const REFUSED = 1008;
const RETRY_MS = 2000;

const offline = document.querySelector("#offline");
let socket, retry, latest;

export function follow() {
  clearTimeout(retry);
  if (socket) socket.onclose = socket.onmessage = null;
  socket?.close();
  socket = latest = undefined;
  if (document.hidden || !main.hasAttribute("data-live")) return;

  const address = encodeURIComponent(location.pathname + location.search);
  const opened = (socket = new WebSocket(`${location.origin.replace("http", "ws")}/live?address=${address}`));
  opened.onopen = () => opened.send(csrfToken);
  opened.onmessage = ({ data }) => {
    offline.hidden = true;
    latest = data;
    catchUp();
  };
  opened.onclose = ({ code }) => {
    // The login has ended or the page's subject is gone, and the server will say which.
    if (code === REFUSED && (latest || performance.now() > RETRY_MS)) return location.reload();
    offline.hidden = false;
    retry = setTimeout(follow, RETRY_MS);
  };
}

export function catchUp() {
  if (latest) show(parse(latest));
}

document.addEventListener("visibilitychange", follow);
follow();

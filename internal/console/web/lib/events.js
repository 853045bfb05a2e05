// Server-sent events from a fetch, since the browser's EventSource cannot send a signature.

/** Yields each {event, id, data} of a reply from /millrace/tail, whose fields are one line each. */
export async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const blocks = (rest + chunk.value).split('\n\n');
    rest = blocks.pop();
    for (const block of blocks) {
      const fields = Object.fromEntries(block.split('\n').map(line => /^(\w*):? ?(.*)$/s.exec(line).slice(1)));
      if ('data' in fields) yield fields;
    }
  }
}

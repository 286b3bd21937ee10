/** The frame of the console, and which page is in it. */

import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { route } from "./address";
import { briefClient, client, connection, hasKey, setKey, signOut } from "./api";
import { MoreQuestions } from "./form/MoreQuestions";
import { NewEstimate } from "./form/NewEstimate";
import { JobList } from "./JobList";
import { JobPage } from "./JobPage";
import { useAction } from "./loading";
import { Failure } from "./problems";
import "./style/index.css";

function useEvent(target: EventTarget, type: string, listener: (event: Event) => void): void {
  useEffect(() => {
    target.addEventListener(type, listener);
    return () => target.removeEventListener(type, listener);
  }, []);
}

function App() {
  const [visits, setVisits] = useState(0);
  const [locked, setLocked] = useState(false);
  const [lost, setLost] = useState(false);
  const [signIns, setSignIns] = useState(0);
  useEvent(window, "hashchange", () => {
    setVisits((before) => before + 1);
    scrollTo(0, 0);
    document.querySelector("main")?.focus({ preventScroll: true });
  });
  useEvent(connection, "refused", () => setLocked(true));
  useEvent(connection, "lost", () => setLost(true));
  useEvent(connection, "found", () => setLost(false));
  // A file dropped beside its target would replace the page, and all that was typed into it.
  useEvent(window, "dragover", (event) => event.preventDefault());
  useEvent(
    window,
    "drop",
    (event) => (event as DragEvent).dataTransfer?.files.length && event.preventDefault(),
  );

  // Whatever noticed the outage may have given up since, or its page been left.
  useEffect(() => {
    const timer = lost ? setInterval(() => client.getHealth().catch(() => {}), 3000) : undefined;
    return () => clearInterval(timer);
  }, [lost]);

  const [section, id, part] = route().path;
  const onJobs = section === "jobs";
  useEffect(() => {
    document.title = `${onJobs ? (id ? `Job ${id}` : "Jobs") : "New estimate"} · dpvar`;
  }, [visits]);

  // The key was revoked or has expired, and someone else may sign in next.
  useEffect(() => {
    if (locked && hasKey()) signOut();
  }, [locked]);

  return (
    <>
      <header class="masthead">
        <div class="column">
          <a class="brand" href="#/">
            <img src="console/icon.svg" alt="" width="28" height="28" />
            dpvar
          </a>
          <nav aria-label="Main">
            <a href="#/" aria-current={onJobs ? undefined : "page"}>
              New estimate
            </a>
            <a href="#/jobs" aria-current={onJobs ? "page" : undefined}>
              Jobs
            </a>
            <a href="docs">API</a>
            {hasKey() && !locked && (
              <button type="button" onClick={signOut}>
                Sign out
              </button>
            )}
          </nav>
        </div>
      </header>
      <main class="column" tabIndex={-1}>
        {lost && (
          <p class="notice warning" role="status">
            The server is not answering. Trying again…
          </p>
        )}
        {locked && (
          <SignIn
            onDone={() => {
              setLocked(false);
              setSignIns(signIns + 1);
            }}
          />
        )}
        {/* Hidden and not removed, so that its files and choices are there to come back to. */}
        <div hidden={locked || onJobs}>
          <NewEstimate signIns={signIns} />
        </div>
        {!locked && onJobs && !id && <JobList />}
        {!locked &&
          onJobs &&
          id &&
          (part ? <MoreQuestions key={id} jobId={id} /> : <JobPage key={visits} id={id} offline={lost} />)}
      </main>
    </>
  );
}

function SignIn({ onDone }: { onDone: () => void }) {
  const [key, setText] = useState("");
  const action = useAction();

  function submit(event: Event): void {
    event.preventDefault();
    action.run(async () => {
      if (!/^[!-~]+$/.test(key.trim())) throw new Error("A key has no spaces or accents. Copy it again.");
      setKey(key.trim());
      await briefClient.listPresets().catch((error) => {
        setKey(null);
        throw error;
      });
      onDone();
    });
  }

  return (
    <form class="card alone" onSubmit={submit}>
      <h1>Sign in</h1>
      <p class="quiet">
        This server needs an API key, which its operator makes with <code>dpvar keys create</code>. It is
        forgotten when you close this tab.
      </p>
      <p class="quiet">
        Keys of one tenant share their counts and jobs, and so do all keys that were made with no{" "}
        <code>--tenant</code>. For work that others must not see, ask for a tenant of your own.
      </p>
      <label class="field">
        <span>API key</span>
        <input
          type="password"
          required
          autocomplete="off"
          value={key}
          onInput={(event) => setText(event.currentTarget.value)}
        />
      </label>
      <Failure error={action.error} title="That key was not accepted" />
      <div class="row">
        <button class="button primary" disabled={action.busy}>
          Sign in
        </button>
      </div>
    </form>
  );
}

render(<App />, document.getElementById("app")!);

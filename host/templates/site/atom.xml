<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
<id>{{ self.urn(person.path.as_str()) }}</id>
<title>{{ person.name }}</title>
<subtitle>{{ person.bio }}</subtitle>
<updated>{{ self.updated() }}</updated>
<link rel="self" type="application/atom+xml" href="{{ site }}{{ person.path }}/feed.atom"/>
<link rel="alternate" type="text/html" href="{{ site }}{{ person.path }}"/>
{%- for entry in entries %}
{%- let path = format!("/a/{}", entry.id) %}
<entry>
<id>{{ self.urn(path.as_str()) }}</id>
<title>{{ entry.gist.title }}</title>
<author><name>{{ entry.author.name }}</name></author>
<published>{{ entry.published }}</published>
<updated>{{ entry.updated }}</updated>
<link rel="alternate" type="text/html" href="{{ site }}{{ path }}"/>
<content type="html">{{ entry.html }}</content>
</entry>
{%- endfor %}
</feed>
